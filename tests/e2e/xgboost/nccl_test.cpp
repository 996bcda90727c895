#include "xgboost/nccl.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail::boosting;

TEST_CASE("only one MIG slice of each GPU trains") {
  const auto worker = [](const char* name, const char* host, const char* address) {
    return nlohmann::json{{"name", name}, {"host", host}, {"gpu", {{"pci_bus_id", address}}}};
  };
  const std::vector whole{worker("a", "gn1", "0000:01:00.0"), worker("c", "gn1", "0000:41:00.0"),
                          worker("d", "gn2", "0000:01:00.0")};
  std::vector workers = whole;
  CHECK_FALSE(keep_one_worker_per_gpu(workers));
  workers.insert(workers.begin() + 1, worker("b", "gn1", "0000:01:00.0"));
  CHECK(keep_one_worker_per_gpu(workers));
  CHECK(workers == whole);
}

TEST_CASE("a failure of NCCL is not blamed on a firewall") {
  const std::string advice = advice_for_communication_error("- [nccl_stub.cc:29]: NCCL failure: unhandled cuda error");
  CHECK_THAT(advice, ContainsSubstring("--gpus-per-node") && !ContainsSubstring("firewall"));
  CHECK_THAT(advice_for_communication_error("- [socket.cc:186]: Connection refused"), ContainsSubstring("firewall"));
}
