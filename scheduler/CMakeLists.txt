weft_library(scheduler)
target_link_libraries(weft_scheduler PUBLIC weft_common weft_dashboard weft_spill PRIVATE $<IF:$<TARGET_EXISTS:SQLite3::SQLite3>,SQLite3::SQLite3,SQLite::SQLite3>)
