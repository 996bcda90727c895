// Counts the primes below a limit. With WEFT_CHECKPOINT=primes.db, kill it and start it again: it resumes where it was.

#include <cstdlib>
#include <iostream>

#include <weft/weft.hpp>

constexpr long leaf_range = 100'000;

bool is_prime(long n) {
  for (long divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return n >= 2;
}

// Children are durable if their parent is, and a range whose count is in the checkpoint is not split again.
long count_primes(long lo, long hi) {
  if (hi - lo > leaf_range) {
    weft::Client client = weft::get_client();
    const long mid = lo + (hi - lo) / 2;
    const weft::Future<long> low = client.submit(count_primes, lo, mid);
    const weft::Future<long> high = client.submit(count_primes, mid, hi);
    return low.get() + high.get();
  }
  long count = 0;
  for (long n = lo; n < hi; ++n) count += is_prime(n) ? 1 : 0;
  return count;
}
WEFT_TASK(count_primes);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);
  char* rest = nullptr;
  const long limit = argc > 1 ? std::strtol(argv[1], &rest, 10) : 1'000'000;
  if (argc > 2 || (rest != nullptr && *rest != '\0') || limit < 1 || limit > 1'000'000'000'000) {
    std::cerr << "usage: resumable [LIMIT], with LIMIT from 1 to 10^12\n";
    return 2;
  }
  const long count = client.with({.durable = true}).submit(count_primes, 0, limit).get();
  std::cout << "There are " << count << " primes below " << limit << ".\n";
  return limit != 1'000'000 || count == 78'498 ? 0 : 1;
}
