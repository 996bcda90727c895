weft_library(worker)
target_link_libraries(weft_worker PUBLIC weft_client weft_gpu PRIVATE ${CMAKE_DL_LIBS})
