#ifndef WEFT_SCHEDULER_INTERNAL_STACKS_FAULT_REPORT_H_
#define WEFT_SCHEDULER_INTERNAL_STACKS_FAULT_REPORT_H_

namespace weft::internal {

// Makes a stack overflow, or an access to a packed stack, end the process with a report.
void InstallStackFaultReports();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STACKS_FAULT_REPORT_H_
