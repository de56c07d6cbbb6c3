#pragma once

// Chooses the flags of `cnnbench finetune` from the model and the data. docs/fine-tuning.md gives the reasons.

#include "cli/flags.h"
#include "data/base/description.h"

namespace cnnbench {

// The choices do not depend on the machine, so a resume makes the same ones.
class Recipe {
 public:
  // The user's own flags win over every choice.
  explicit Recipe(const Flags& users) : given_(users.given) {}

  void choose_weights(Flags& flags);
  // Call this once the flags name the model.
  void choose_the_rest(Flags& flags);

  // The choices so far, as words of a command line.
  const std::vector<std::string>& words() const { return words_; }

 private:
  void choose_classes(Flags& flags, const DataSet& data);
  // Returns about how many examples are held out.
  double choose_split(Flags& flags, const DataSet& data, double examples);
  void choose_preprocessing(Flags& flags, const Source& source);
  // Returns the length of the run in epochs.
  double choose_training(Flags& flags, double examples);
  void choose_evaluation(Flags& flags, double epochs, double held_out);

  // Returns false and does nothing if the user gave that flag, or one of the `rivals` that it cannot be combined with.
  bool set(Flags& flags, const std::string& name, const Setting& value,
           std::initializer_list<std::string_view> rivals = {});

  std::set<std::string, std::less<>> given_;
  std::vector<std::string> words_;
};

}  // namespace cnnbench
