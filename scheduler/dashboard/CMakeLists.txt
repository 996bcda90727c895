weft_library(dashboard)
target_link_libraries(weft_dashboard PUBLIC weft_common nlohmann_json::nlohmann_json)
target_include_directories(weft_dashboard SYSTEM PRIVATE ${WEFT_BOOST_INCLUDE_DIR})

# The page is one file, so that it can be saved as a report. Its JavaScript modules are concatenated, each after those
# that it imports. That needs no bundler as long as top-level names are distinct and every import is on one line.
set(script "")
foreach(module format dom names source overview progress failures workers legend stream log ending flame main)
  file(READ page/${module}.js text)
  string(REGEX REPLACE "import {[^\n]*\n" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${module}.js)
endforeach()
file(READ page/style.css style)
file(READ page/body.html body)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/style.css page/body.html)
configure_file(render/assets.cpp.in assets.cpp @ONLY)
target_sources(weft_dashboard PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
