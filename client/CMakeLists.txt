weft_library(client)
target_link_libraries(weft_client PUBLIC weft_transfer PRIVATE ${CMAKE_DL_LIBS})
weft_link_library(weft_client dw)
weft_link_library(weft_client elf)
