# The thread sanitizer cannot follow an OpenMP runtime that was built without it.
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND AND NOT WEFT_SANITIZE MATCHES thread)
  weft_test(openmp weft_e2e OpenMP::OpenMP_CXX)
endif()
