file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(files_tests PRIVATE ${sources})
