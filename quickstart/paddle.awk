# Writes step lines and evaluations as Paddle's job does. `task` is the trainer, and `twin` is 1 for TensorFlow's words.

$2 == "images/sec:" && $1 ~ /^[0-9]+$/ {
  steps += 1; time += 1 / ($3 > 0 ? $3 : 0.05); accuracy += $10
  printf "Pass = %d, Iters = %d, Loss = %f, Accuracy = %f, ", pass, $1, $9, $10
  printf (twin ? "Speed=%.2f imgs/sec\n" : "Speed = %.2f img/s\n"), $3
  fflush()
  next
}
/^Accuracy @ 1 = / && steps > 0 {
  if (twin) {
    printf "Pass = %d, Train speed = %f imgs/s, Test accuracy = %f\n\n", pass, steps / time, $5
  } else {
    printf "Task:%d Pass = %d, Training performance = %f imgs/s, Train accuracy = %f, Test accuracy = %f\n\n", task,
      pass, steps / time, accuracy / steps, $5
  }
  pass += 1; steps = time = accuracy = 0
  fflush()
  next
}
/^Step\tImg|examples\/sec$/ { next }
{ print; fflush() }
