weft_library(common)
target_link_libraries(weft_common PUBLIC fmt::fmt Threads::Threads absl::flat_hash_map absl::inlined_vector weft_proto
                      PRIVATE spdlog::spdlog_header_only OpenSSL::SSL nlohmann_json::nlohmann_json)
