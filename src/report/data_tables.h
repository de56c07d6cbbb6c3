#pragma once

// Builds the tables that CSV and JSON files hold. Programs read them, so new columns go last.

#include "report/page/report.h"
#include "report/sections.h"

namespace cnnbench {

DataTable setup_table(Setups setups, Axes axes);
DataTable pair_table(Pairs pairs);
DataTable headline_table(Pairs pairs);

}  // namespace cnnbench
