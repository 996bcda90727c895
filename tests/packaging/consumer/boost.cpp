#include <iostream>

#include <weft/xgboost.hpp>

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv, {.nworkers = 1, .gpus = "none"});
  const weft::array::Array x = weft::array::random({100, 2}, {}, 1);
  std::cout << weft::xgboost::train(client, x, x.sum({1}), {}, {.rounds = 3}).rounds() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
