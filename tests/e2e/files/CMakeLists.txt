if(WEFT_ARRAY_FORMATS)
  weft_test(files weft_e2e weft_python)
endif()
add_subdirectory(disabled)
