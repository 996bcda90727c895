// A user's program that configures itself before weft::init, and prints what each worker sees. Its first argument is
// only a value for the workers to report. If the second argument is "stay", the program then waits for a file named
// "gate". If it is "fire", the program leaves behind a detached task that waits for that file.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include <weft/weft.hpp>

namespace {

std::string from_file;
std::string from_arguments;
std::string from_setup;
int calls = 0;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "-";
}

std::string seen() {
  const std::string& local = weft::worker_local("first", [] { return from_arguments; });
  return from_arguments + " " + from_file + " " + from_setup + " " + variable("ALPHA") + " " + variable("BETA") + " " +
         local + " " + std::to_string(++calls);
}
WEFT_TASK(seen);

void await_gate() {
  while (!std::filesystem::exists("gate")) ::usleep(2000);
}

void write_later() {
  await_gate();
  std::ofstream{"fired"} << from_arguments << ' ' << from_setup << '\n';
}
WEFT_TASK(write_later);

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  std::ifstream{"config.txt"} >> from_file;
  from_arguments = argc > 1 ? argv[1] : "-";
  const std::string ending = argc > 2 ? argv[2] : "";

  const weft::Client client = weft::init(argc, argv);
  client.setup([](const std::string& text) { from_setup = text; }, from_arguments);
  const auto show = [&] {
    for (const auto& [worker, text] : client.run(seen)) std::cout << text << '\n';
    std::cout.flush();
  };
  show();
  if (ending == "fire") weft::fire_and_forget(client.submit(write_later));
  if (ending != "stay") return 0;
  await_gate();
  show();
}
