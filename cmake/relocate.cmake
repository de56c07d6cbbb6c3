# cmake -D file=FILE -P relocate.cmake: makes a file in the archive's bin/ or lib/ look for libraries in its lib/ alone.
file(RPATH_SET FILE ${file} NEW_RPATH "$ORIGIN/../lib")
