package mydb

import (
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// Lineage says how a server is told from others.
var Lineage = lineage.Register(lineage.Dialect{
	Engine:    schema.MySQL,
	ServerSQL: `CONCAT_WS(':', @@hostname, @@port, @@datadir /*!80000 , @@server_uuid */)`,
	WhereSQL:  `CONCAT('server ', @@hostname, ':', @@port)`,
	QuoteName: QuoteName,
})
