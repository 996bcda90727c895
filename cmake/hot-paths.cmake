# Compiles the code that runs for every task with link-time optimisation. A task passes through dozens of small
# components, and the calls between their files would add up. The rest of weft is left out, since it would make each
# link several times as slow.
if(NOT WEFT_OPTIMISES_HOT_PATHS)
  return()
endif()

# Fat objects also hold ordinary code, which is what the tests link. The usual limits on inlining are too low for
# GCC to inline even a destructor across so many files.
set(options -flto -ffat-lto-objects --param=max-inline-insns-auto=50 --param=max-inline-insns-single=150
            --param=inline-unit-growth=300)
# GCC would clear each record with `rep stos`, which takes longer to start than memset takes to finish.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND options -mstringop-strategy=libcall)
endif()

function(weft_hot_paths library)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE sources ${ARGN})
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${library} APPEND PROPERTY COMPILE_OPTIONS ${options})
endfunction()

weft_hot_paths(weft_common common/base/hash.cpp common/containers/*.cpp common/memory/bytes.cpp
               common/protocol/encoder.cpp common/protocol/decoder.cpp common/protocol/messages.cpp
               common/protocol/task_policy.cpp)
weft_hot_paths(weft_client client/api/client.cpp client/api/futures.cpp client/session/future_table.cpp
               client/session/outbox.cpp client/session/session.cpp)
weft_hot_paths(weft_worker worker/core/*.cpp worker/runtime/openmp.cpp worker/runtime/task_executor.cpp
               worker/runtime/task_output.cpp worker/task_api/task_api.cpp)
weft_hot_paths(weft_scheduler scheduler/core/*.cpp)
set_target_properties(weft weft_cli PROPERTIES WEFT_LTO ON)
