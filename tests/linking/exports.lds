{
  global: RunChecks; CheckMutualExclusion; StartSleepingGoroutine; CountGoroutines;
    OverflowGoroutineStack;
  local: *;
};
