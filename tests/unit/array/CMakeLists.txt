# One program holds the tests of all subfolders.
weft_test(array_unit weft_array hwy::hwy)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(array_unit_tests PRIVATE ${sources})
