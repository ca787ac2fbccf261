package sheet

// What the tests outside the package need of its inside.

func (t *Table) Stamp() string    { return t.stamp }
func (t *Table) Extras() []string { return t.extras() }
