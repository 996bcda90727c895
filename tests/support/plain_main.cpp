#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) { return run_tests(argc, argv); }
