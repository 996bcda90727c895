#include <iostream>

#include <weft/weft.hpp>

long walk(long lo, long hi) {
  if (hi - lo == 1) return lo;
  weft::Client client = weft::get_client();
  weft::secede();
  const long mid = (lo + hi) / 2;
  std::vector<weft::Future<long>> parts{client.submit(walk, lo, mid), client.submit(walk, mid, hi)};
  const std::vector<long> sums = client.gather(parts);
  weft::rejoin();
  return sums[0] + sums[1];
}
WEFT_TASK(walk);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);
  std::cout << client.submit(walk, 0, 450).get() << '\n';
}
