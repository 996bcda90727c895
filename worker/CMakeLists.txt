weft_library(worker)
target_link_libraries(weft_worker PUBLIC weft_client weft_gpu weft_spill PRIVATE ${CMAKE_DL_LIBS})
weft_link_library(weft_worker dw)
