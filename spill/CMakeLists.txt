weft_library(spill)
target_link_libraries(weft_spill PUBLIC weft_common)
