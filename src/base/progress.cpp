#include "base/progress.h"

#include <atomic>
#include <iostream>

#include <indicators/progress_bar.hpp>
#include <unistd.h>

#include "base/error.h"

namespace cnnbench {
namespace {

std::atomic<bool> is_on_screen = false;

}  // namespace

Progress::Progress(const std::string& title, int64_t total) : total_(total) {
  if (isatty(STDERR_FILENO) == 0 || is_quiet()) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::PrefixText{title + " "}, option::BarWidth{30}, option::MaxProgress{total}, option::ShowPercentage{true},
      option::ShowElapsedTime{true}, option::ShowRemainingTime{true}, option::Stream{std::cerr});
  show(0);
}

Progress::~Progress() { erase(); }

void Progress::show(int64_t done) {
  // A full bar is never drawn, because it would end its line and stay on the screen.
  if (!bar_ || done >= total_ || (done > 0 && is_on_screen && since_shown_.seconds() < 0.1)) return;
  bar_->set_progress(done);
  since_shown_ = {};
  is_on_screen = true;
}

void Progress::erase() {
  if (is_on_screen.exchange(false)) std::cerr << "\r\033[K";
}

}  // namespace cnnbench
