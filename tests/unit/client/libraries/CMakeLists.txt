weft_test(libraries weft_e2e_main Eigen3::Eigen)
target_include_directories(libraries_tests SYSTEM PRIVATE ${WEFT_BOOST_INCLUDE_DIR})
