#!/usr/bin/env bash
# Phoronix runs this in the test's own folder. It writes the script that Phoronix then calls for each run.
# The program must already be installed: on the PATH, or where CNNBENCH says.

if ! program=$(command -v "${CNNBENCH:-cnnbench}"); then
  echo "ERROR: cnnbench is not on the PATH. Add it, or set CNNBENCH to the program's path." >&2
  echo 2 >~/install-exit-status
  exit 2
fi

cat >cnnbench <<SCRIPT
#!/usr/bin/env bash
$(printf %q "$(realpath "$program")") "\$@" >"\$LOG_FILE" 2>&1
echo \$? >~/test-exit-status
SCRIPT
chmod +x cnnbench
echo 0 >~/install-exit-status
