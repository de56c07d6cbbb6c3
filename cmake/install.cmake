# The program finds its modules in ../lib, and the libraries that it was built with where they lie.
foreach(target cnnbench cnnbench_cuda cnnbench_mpi cnnbench_parquet)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
  endif()
endforeach()
install(DIRECTORY quickstart deploy DESTINATION share/cnnbench USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs DESTINATION share/cnnbench)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION share/cnnbench)

set(completion ${PROJECT_BINARY_DIR}/completion.bash)
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:cnnbench>\" completion OUTPUT_FILE \"${completion}\"
                              COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${completion} DESTINATION share/bash-completion/completions RENAME cnnbench)
