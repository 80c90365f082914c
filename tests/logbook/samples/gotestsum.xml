<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="3" errors="0" time="55.433944">
	<testsuite tests="5" failures="3" time="0.007000" name="example.com/shop" timestamp="2026-12-25T20:45:56Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;    shop_test.go:7: got 3, want 4&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestOrders" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestOrders&#xA;    shop_test.go:8: dial tcp [::1]:5432: connection refused&#xA;--- FAIL: TestOrders (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestStock" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestStock&#xA;    shop_test.go:9: dial tcp 127.0.0.1:6543: connection refused&#xA;--- FAIL: TestStock (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestSkipped" time="0.000000">
			<skipped message="=== RUN   TestSkipped&#xA;    shop_test.go:6: later&#xA;--- SKIP: TestSkipped (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop" name="TestPasses" time="0.000000"></testcase>
	</testsuite>
</testsuites>