# shellcheck shell=bash
# Set-up shared by the scripts that use the Python package. Source it after common.sh.
# shellcheck disable=SC2154  # common.sh sets build_root and jobs.

# Prints the home of a Java that Spark 4.0 supports, preferring the user's.
find_java() {
  local java
  for java in "${JAVA_HOME:+$JAVA_HOME/bin/java}" "$(command -v java)" /usr/lib/jvm/*/bin/java; do
    if [[ -x $java && $("$java" -version 2>&1) =~ version\ \"(17|21)[.\"] ]]; then
      dirname "$(dirname "$(realpath "$java")")"
      return 0
    fi
  done
  return 1
}

# All that PySpark and the wheel need of the system.
prepare_for_spark() {
  local version
  install_build_packages python3:python3 python3-venv python3-dev dataset-fashion-mnist
  for version in 17 21; do
    find_java >/dev/null || install_packages "openjdk-$version-jre-headless"
  done
  JAVA_HOME=$(find_java) || { say "Spark needs Java 17 or 21. Install one, or set JAVA_HOME." && exit 1; }
  export JAVA_HOME
  # Another Spark's jars and settings must not mix with these.
  unset SPARK_HOME SPARK_CONF_DIR SPARK_REMOTE PYSPARK_SUBMIT_ARGS HADOOP_CONF_DIR YARN_CONF_DIR
}

# pip_in ENVIRONMENT COMMAND [ARGUMENT...]
pip_in() { PIP_ROOT_USER_ACTION=ignore "$1/bin/python" -m pip --quiet --disable-pip-version-check "${@:2}" >&2; }

# build_wheel ENVIRONMENT
# Sets `wheel`, and builds it unless these sources and options already have for that version of Python.
build_wheel() {
  local inputs folder options=${YOKE_CMAKE_ARGS:-}
  folder=$(realpath -m "$build_root/wheel-$("$1/bin/python" -c 'import sys; print(sys.implementation.cache_tag)')")
  inputs=$(
    echo "$options" "$(command -v nvcc)"
    find pyproject.toml CMakeLists.txt cmake include src python/{CMakeLists.txt,src,yoke} -type f ! -name '*.pyc' -print0 |
      sort -z | xargs -0 cat | sha256sum
  )
  if [[ ! -e $folder/inputs || $(<"$folder/inputs") != "$inputs" ]]; then
    say "Building the Python package in $folder"
    rm -f "$folder"/inputs "$folder"/*.whl "$folder/cmake/CMakeCache.txt" # The cache names pip's last temporary folder.
    if command -v ccache >/dev/null; then options+=" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache"; fi
    CMAKE_ARGS=$options CMAKE_BUILD_PARALLEL_LEVEL=$jobs SKBUILD_BUILD_DIR=$folder/cmake \
      pip_in "$1" wheel --no-deps --wheel-dir "$folder" .
    echo "$inputs" >"$folder/inputs"
  fi
  wheel=$(echo "$folder"/*.whl)
}

# install_yoke ENVIRONMENT
install_yoke() {
  build_wheel "$1"
  pip_in "$1" install --no-deps --force-reinstall "$wheel"
}
