package turn

import (
	"testing"
	"uuid"

	"roost/internal/session"
)

func FuzzCallID(f *testing.F) {
	f.Add("call_abc", uint32(1), uint8(0))
	f.Add("call_rAAAAAAAAAAAAAAAAAAAAAP______________", uint32(1<<31), uint8(200))
	f.Fuzz(func(t *testing.T, id string, inputSeq uint32, index uint8) {
		if ref, ok := parseCallID(id); ok && ref.formatID() != id {
			t.Errorf("%q was parsed as %+v", id, ref)
		}
		expected := callRef{session.Turn{SessionID: uuid.NewV7().String(), InputSeq: int64(inputSeq)}, int(index)}
		if actual, ok := parseCallID(expected.formatID()); !ok || actual != expected || len(expected.formatID()) > 40 {
			t.Errorf("%q was parsed as %+v, expected %+v", expected.formatID(), actual, expected)
		}
	})
}
