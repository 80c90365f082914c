<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="3" errors="0" time="0.55">
  <testsuite name="shop" errors="0" failures="3" skipped="1" timestamp="2026-12-25T20:43:40" time="0.377" tests="5">
    <testcase classname="shop passes" name="shop passes" time="0.002">
    </testcase>
    <testcase classname="shop skipped" name="shop skipped" time="0">
      <skipped/>
    </testcase>
    <testcase classname="shop total" name="shop total" time="0.004">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 4
Received: 3
    at Object.toBe (/src/shop/shop.test.js:4:37)
    at Promise.finally.completed (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/src/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/src/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/src/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="shop loads a" name="shop loads a" time="0.001">
      <failure>TypeError: cart 17 is not iterable
    at Object.&lt;anonymous&gt; (/src/shop/shop.test.js:5:33)
    at Promise.finally.completed (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/src/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/src/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/src/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="shop loads b" name="shop loads b" time="0.001">
      <failure>TypeError: cart 204 is not iterable
    at Object.&lt;anonymous&gt; (/src/shop/shop.test.js:6:33)
    at Promise.finally.completed (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/src/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/src/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/src/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/src/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
  </testsuite>
</testsuites>