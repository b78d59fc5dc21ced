package storetest

import "github.com/errand/errand/internal/engine/record"

func searchFinds(f *fixture) {
	f.insert(newRecord("task_1", nil), newRecord("task_2", nil), newRecord("task_3", nil, inSession("other")))
	f.write(func(tx record.Tx) {
		tx.AddSearchText("task_1", "Mend the LOGIN form")
		tx.AddSearchText("task_1", "ÄRGER\x00at 100% of a_b")
		tx.AddSearchText("task_2", `login, 1000 times, aXb, C:\temp`)
		tx.AddSearchText("task_3", "Login?")
	})
	type filter = record.Filter
	f.selects(filter{Search: "login"}, "task_3", "task_2", "task_1")
	f.selects(filter{Search: "login", Session: "s"}, "task_2", "task_1")
	f.selects(filter{Search: " ärger\tLogin "}, "task_1")
	f.selects(filter{Search: "100%"}, "task_1")
	f.selects(filter{Search: "a_b"}, "task_1")
	f.selects(filter{Search: `:\t`}, "task_2")
	f.selects(filter{Search: "?"}, "task_3")
	f.selects(filter{Search: "login missing"})
	f.selects(filter{Search: "login", After: "task_1"}, "task_3", "task_2")
	f.selects(filter{Search: "login", Oldest: true, Limit: 2}, "task_2", "task_1")
}
