# Puts Intel's speed line in place of each 10 step lines. `ranks` is the number of processes, and `prefix` starts a line.

function report() {
  if (recent_steps == 0) return
  printf "%sBatch [%g]:  last %g steps exp/sec = %g, total average exp/sec = %g\n", prefix, steps, recent_steps,
    ranks * recent_steps / recent_time, ranks * steps / time
  printf "%sloss = %s, step = %d\n", prefix, loss, steps
  recent_steps = recent_time = 0
}

$2 == "images/sec:" && $1 ~ /^[0-9]+$/ {
  each = 1 / ($3 > 0 ? $3 : 0.05)
  steps += 1; time += each; recent_steps += 1; recent_time += each; loss = $9
  if (recent_steps == 10) report()
  fflush()
  next
}
/^Step\tImg/ { next }
/^Peak memory:/ { report() }
{ print prefix $0; fflush() }
