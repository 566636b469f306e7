<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="The new model is right 80% of the time, and no worse" tests="3" failures="0" errors="0">
    <testcase classname="suffice" name="compare: of compare">
      <system-out>new is better than old: the difference is +46.7 points (+32 to +59.8).</system-out>
    </testcase>
    <testcase classname="suffice" name="campaign: status == 'certified'">
      <system-out>Decided 262 rows unmeasured, with 138 of 400 rows measured; with 95% confidence, at most 10% of the decided rows are wrong.</system-out>
    </testcase>
    <testcase classname="suffice" name="(claim): score &gt;= 0.8" />
  </testsuite>
</testsuites>
