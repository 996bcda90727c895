weft_test(memory weft_e2e_main)
add_dependencies(memory_tests weft_bench)
add_test(NAME "memory: the benchmark gives the right answer" COMMAND weft_bench spill --size 448)
set_tests_properties("memory: the benchmark gives the right answer" PROPERTIES LABELS memory TIMEOUT 120)
