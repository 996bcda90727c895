weft_test(actors weft_e2e_main weft_by_hand)
target_sources(actors_tests PRIVATE ../faults/cluster.cpp)
