// dashboard_printer: a client whose tasks print in many ways, and which can end in many ways. Like dashboard_workload,
// it reads one order from each line of its input, and prints "did ORDER" after each.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <iostream>
#include <numeric>
#include <thread>

#include <weft/weft.hpp>

namespace {

void work_for(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds{milliseconds}); }

void child(int number) { std::printf("child %d\n", number); }
WEFT_TASK(child);

// Returns the name of the worker, on which it leaves a line unfinished.
std::string speak(int number) {
  std::printf("\033[1;31mred\033[0m by printf\n");
  std::cout << "by "
            << "cout\n";
  weft::get_client().submit(child, number + 1).get();
  std::cerr << "by "
            << "cerr\n";
  std::fputs("10%\r55%\r100%\n", stderr);
  dprintf(::fileno(stdout), "by descriptor\n");
  std::thread{[] { std::puts("by another thread"); }}.join();
  if (const pid_t pid = ::fork(); pid != 0) {
    ::waitpid(pid, nullptr, 0);
  } else {
    std::puts("by another process");
    ::_exit(0);
  }
  std::printf("begun by one, ");
  return std::string{weft::this_task::worker_name()};
}
WEFT_TASK(speak);

void finish_line() { std::puts("ended by another"); }
WEFT_TASK(finish_line);

void count_off(int number) {
  for (int line = 0; line < 6; ++line) std::printf("number %d\n", number);
}
WEFT_TASK(count_off);

void greet() { std::puts("hello"); }
WEFT_TASK(greet);

void tick(int first, int count) {
  for (int line = first; line < first + count; ++line) std::printf("tick %d\n", line);
}
WEFT_TASK(tick);

void chatter(int lines) {
  for (int line = 0; line < lines && !weft::this_task::stop_requested(); ++line) {
    std::printf("tick %d\n", line);
    work_for(5);
  }
}
WEFT_TASK(chatter);

// Returns what reached a file that took the place of descriptor 1.
std::string capture() {
  FILE* const file = std::tmpfile();
  const int saved = ::dup(STDOUT_FILENO);
  ::dup2(::fileno(file), STDOUT_FILENO);
  std::puts("captured");
  ::dup2(saved, STDOUT_FILENO);
  std::string text(100, ' ');
  text.resize(::pread(::fileno(file), text.data(), text.size(), 0));
  return text;
}
WEFT_TASK(capture);

FILE* const early_stdout = stdout;

void print_through_copy() { std::fputs("through a copy\n", early_stdout); }
WEFT_TASK(print_through_copy);

void print_wide() { std::wprintf(L"wide %d\n", 1); }
WEFT_TASK(print_wide);

// As a library would that was loaded after the worker had started.
void reopen() {
  const auto late_freopen = reinterpret_cast<decltype(&std::freopen)>(::dlsym(RTLD_DEFAULT, "freopen"));
  late_freopen("/dev/stdout", "w", stderr);
  std::fputs("reopened\n", stderr);
  std::fflush(stderr);
}
WEFT_TASK(reopen);

void close_stream() {
  std::fclose(stderr);
  std::cerr << "to a closed stream\n";
  std::puts("closed");
}
WEFT_TASK(close_stream);

void hoard() {
  std::setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
  std::puts("first hoarded\nsecond hoarded");
}
WEFT_TASK(hoard);

void flush_hoard() { std::fflush(stdout); }
WEFT_TASK(flush_hoard);

void last_words() { std::printf("no line end"); }
WEFT_TASK(last_words);

void fail() { throw std::runtime_error{"as planned"}; }
WEFT_TASK(fail);

}  // namespace

int main(int argc, char** argv) {
  const weft::Client client = weft::init(argc, argv);
  std::vector<int> numbers(20);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<weft::Future<void>> kept;
  for (std::string order; std::getline(std::cin, order);) {
    if (order == "link") std::cout << "link: " << client.dashboard_link() << '\n';
    if (order == "speak") client.with({.workers = {client.submit(speak, 7).get()}}).submit(finish_line).get();
    if (order == "greet") client.run(greet);
    if (order.starts_with("tick ")) client.submit(tick, std::stoi(order.substr(5)), 100).get();
    if (order == "count") {
      for (const weft::Future<void>& future : client.map(count_off, numbers)) future.get();
    }
    if (order == "chatter") kept = {client.submit(chatter, 100'000)};
    if (order == "capture") std::cout << "file has: " << client.submit(capture).get();
    if (order == "hoard") client.submit(hoard).then(flush_hoard).get();
    if (order == "copy") client.submit(print_through_copy).get();
    if (order == "wide") client.submit(print_wide).get();
    if (order == "reopen") client.submit(reopen).get();
    if (order == "close") client.submit(close_stream).get();
    if (order == "last words") client.submit(last_words).get();
    if (order == "fail") client.submit(fail).wait();
    if (order == "throw") client.submit(fail).get();
    if (order == "exit") std::exit(4);
    if (order == "return") return 3;
    std::cout << "did " << order << std::endl;
  }
}
