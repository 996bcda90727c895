#include <cstdio>

#include <weft/weft.hpp>

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv);
  return client.submit([](int x) { return x + 1; }, 1).get() == 2 ? 0 : 3;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
