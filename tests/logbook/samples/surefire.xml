<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" name="shop.ShopTest" time="0.07" tests="6" errors="2" skipped="1" failures="1">
  <properties>
    <property name="java.version" value="17"/>
  </properties>
  <testcase name="passes" classname="shop.ShopTest" time="0.001"/>
  <testcase name="skipped" classname="shop.ShopTest" time="0">
    <skipped message="later"/>
  </testcase>
  <testcase name="flaky" classname="shop.ShopTest" time="0.002">
    <flakyFailure message="not yet" type="org.opentest4j.AssertionFailedError">
      <stackTrace><![CDATA[org.opentest4j.AssertionFailedError: not yet]]></stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="total" classname="shop.ShopTest" time="0.004">
    <failure message="expected: &lt;4&gt; but was: &lt;3&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <4> but was: <3>
	at shop.ShopTest.total(ShopTest.java:7)
]]></failure>
    <rerunFailure message="expected: &lt;4&gt; but was: &lt;3&gt;" type="org.opentest4j.AssertionFailedError"/>
  </testcase>
  <testcase name="loadsA" classname="shop.ShopTest" time="0.001">
    <error message="closed: shop.Cart@1b6d3586" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: closed: shop.Cart@1b6d3586
	at shop.ShopTest.loadsA(ShopTest.java:8)
]]></error>
  </testcase>
  <testcase name="loadsB" classname="shop.ShopTest" time="0.001">
    <error message="closed: shop.Cart@4554a" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: closed: shop.Cart@4554a
	at shop.ShopTest.loadsB(ShopTest.java:9)
]]></error>
  </testcase>
</testsuite>
