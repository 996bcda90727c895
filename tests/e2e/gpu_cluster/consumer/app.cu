// A user's program, with its kernel and its tasks in one file that nvcc compiles.

#include <iostream>

#include <weft/cuda.hpp>

__global__ void nothing() {}

weft::DeviceBuffer<char> letters(std::size_t count) {
  weft::DeviceBuffer<char> buffer{count};
  cudaMemsetAsync(buffer.data(), 'w', count, weft::this_task::stream());
  nothing<<<1, 1, 0, weft::this_task::stream()>>>();
  return buffer;
}
WEFT_TASK(letters);

// Defined in library.cpp, and null unless that library is linked.
extern "C" [[gnu::weak]] void choose_no_such_device();

int main(int argc, char** argv) {
  const weft::Client gpus = weft::init(argc, argv).with({.gpus = 1});
  const auto last = [](const weft::DeviceBuffer<char>& buffer) { return buffer.to_host().back(); };
  std::cout << "the last letter is " << gpus.submit(last, gpus.submit(letters, 5000)).get() << '\n';
  try {
    if (choose_no_such_device != nullptr) gpus.submit([] { choose_no_such_device(); }).get();
  } catch (const weft::TaskFailed& failure) {
    std::cout << failure.what() << '\n';
  }
}
