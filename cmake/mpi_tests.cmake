# yoke_add_mpi_test(<name> <ranks> <target> [<argument>...]) runs a program on this host, over shared memory alone.

# For Open MPI. Other libraries ignore them.
set(yoke_mpi_environment
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false
    OMPI_MCA_btl_vader_single_copy_mechanism=none # Containers forbid the other ways.
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)

function(yoke_add_mpi_test name ranks target)
  add_test(NAME mpi.${name} COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${target}> ${ARGN})
  # One at a time, because launchers that start together race to make their folder.
  set_tests_properties(mpi.${name} PROPERTIES LABELS mpi TIMEOUT 300 ENVIRONMENT "${yoke_mpi_environment}"
                                              RESOURCE_LOCK mpi FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()
