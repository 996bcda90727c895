include_directories(${PROJECT_SOURCE_DIR})

# The end-to-end tests use this library too, to watch their processes.
add_library(weft_process_tree STATIC process_tree.cpp)
target_include_directories(weft_process_tree PUBLIC ${PROJECT_SOURCE_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/process_tree\\.cpp$")
add_executable(weft_bench ${sources})
target_link_libraries(weft_bench PRIVATE weft::weft weft_common weft_process_tree nlohmann_json::nlohmann_json)
target_compile_definitions(weft_bench PRIVATE WEFT_BENCH_VERSION="${PROJECT_VERSION}")
add_dependencies(weft_bench weft_cli)

# Each workload checks its own answer, so a small run of it is a test.
if(WEFT_HAS_NETCDF)
  set(netcdf_run climatology:2)
endif()
foreach(run startup:1 latency:50 map:1000 chain:200 reduce:101 nested:3 transfer:1 transfer_tcp:1 transfer_vector:1
            array:100 array_stencil:9 matmul:100 zarr:16 durable:1000 durable_nested:1 resume:1000 commands:20
            stencil:3 fft:8 all_to_all:3 stencil_metg:2 map_bytes:4000000 reduce_bytes:100000 nested_bytes:20000
            shuffle:2048 parking:1000 metg:4 idle:1 soak:3 actor_latency:50 actor_pipeline:5000 lock:200
            ${netcdf_run})
  string(REPLACE ":" ";--size;" arguments ${run})
  list(GET arguments 0 workload)
  add_test(NAME "bench: ${workload} gives the right answer" COMMAND weft_bench ${arguments})
  set_tests_properties("bench: ${workload} gives the right answer" PROPERTIES LABELS bench TIMEOUT 120)
endforeach()
add_test(NAME "bench: workflow gives the right answer"
         COMMAND sh -c "printf '2\\n1 0\\n3 0\\n1 1 2\\n' | \"$0\" workflow --size 1" $<TARGET_FILE:weft_bench>)
set_tests_properties("bench: workflow gives the right answer" PROPERTIES LABELS bench TIMEOUT 120)

if(WEFT_HAS_CUDA)
  add_subdirectory(gpu)
endif()
add_subdirectory(scale)
add_subdirectory(network)
add_subdirectory(peers)
