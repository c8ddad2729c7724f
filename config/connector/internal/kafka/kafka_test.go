package kafka

import (
	"fmt"
	"testing"

	"rowrelay/config"
	"rowrelay/internal/property"
	"rowrelay/internal/property/propertytest"
)

func TestProducersSecurityGoesOnTopOfTheNodes(t *testing.T) {
	on := func(node config.Broker) func(property.Reader) string {
		return func(r property.Reader) string { return readProducer(r, node.URL(), false) }
	}
	open := config.Broker{Brokers: []string{"a:1"}, Username: "app", Password: "dummy", TLS: new(false)}
	propertytest.Expect(t, on(open), map[string]string{
		"":                            "kafka://app:dummy@a:1?tls=false",
		"ssl.truststore.location=/ca": "refused ssl.truststore.location",
	})
	secured := config.Broker{Brokers: []string{"a:1", "b:1"}, Username: "app", Password: "dummy", CAFile: "/ca"}
	propertytest.Expect(t, on(secured), map[string]string{
		"bootstrap.servers=b:1":                             "kafka://app:dummy@b:1?ssl-ca=/ca",
		"security.protocol=SASL_PLAINTEXT":                  "kafka://app:dummy@a:1,b:1?tls=false",
		"bootstrap.servers=c:1":                             "refused bootstrap.servers",
		"bootstrap.servers=c:1 security.protocol=PLAINTEXT": "kafka://c:1?tls=false",

		"bootstrap.servers=c:1 sasl.jaas.config=username='me',password='other'": "kafka://me:other@c:1?ssl-ca=/ca",
	})
}

func TestANewTopicGetsItsGroupsSettings(t *testing.T) {
	describe := func(r property.Reader) string { return fmt.Sprint(readTopics(r)("shop.orders")) }
	const groups = "default.partitions=3 groups=big big.replication.factor=2 big.cleanup.policy=compact "
	propertytest.Expect(t, describe, map[string]string{
		groups + "big.include=shop.*":                      "{3 2 map[cleanup.policy:compact]}",
		groups + "big.include=shop.* big.exclude=.*orders": "{3 -1 map[]}",
		groups + "big.include=(":                           "refused big.include",
	})
}
