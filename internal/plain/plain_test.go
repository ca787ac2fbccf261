package plain

import "testing"

func TestTextCannotDriveATerminal(t *testing.T) {
	for _, tc := range [][2]string{
		{Line("héllo, 世界's"), "héllo, 世界's"},
		{Line("a\x1b[2J\r\n\u009b\u202e\xff"), `a\x1b[2J\r\n\u009b\u202e` + "\ufffd"},
		{Short("ééé", 3), "é..."},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}
