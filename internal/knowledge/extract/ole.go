package extract

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"

	"github.com/richardlehane/mscfb"
)

// unwrapOLEObject returns the file that an OLE object wraps, such as a PDF or any file inserted as a package. It returns
// name and data unchanged if data is anything else, including a DOC or XLS file, which needs no wrapper.
func unwrapOLEObject(name string, data []byte) (fileName string, content []byte) {
	fileName, content = name, data
	if !bytes.HasPrefix(data, []byte(compoundSignature)) {
		return fileName, content
	}
	defer func() { _ = recover() }() // mscfb can panic on a damaged file, which format detection then reports
	file, err := mscfb.New(bytes.NewReader(data))
	if err != nil {
		return fileName, content
	}
	for _, stream := range file.File {
		kind := strings.ToLower(strings.TrimPrefix(stream.Name, "\x01"))
		if len(stream.Path) > 0 || kind != "package" && kind != "package_stream" && kind != "contents" && kind != "ole10native" {
			continue
		}
		payload, err := io.ReadAll(io.LimitReader(stream, int64(len(data))))
		if err != nil {
			break
		}
		if label, packaged, ok := parsePackagerStream(payload); ok && kind == "ole10native" {
			return label, packaged
		} else if isPDF(payload) || bytes.HasPrefix(payload, []byte(zipSignature)) {
			return name, payload
		}
		break
	}
	return fileName, content
}

// parsePackagerStream returns the file in an Ole10Native stream. The stream holds its size, a version, the file's name and
// path as C strings, a type, and then a temporary path and the content, each after its length.
func parsePackagerStream(stream []byte) (name string, content []byte, ok bool) {
	const headerSize, typeSize, lengthSize = 6, 4, 4
	fields := bytes.SplitN(stream[min(headerSize, len(stream)):], []byte{0}, 3)
	if len(fields) < 3 || len(fields[2]) < typeSize {
		return "", nil, false
	}
	rest := fields[2][typeSize:]
	for range 2 {
		if len(rest) < lengthSize || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-lengthSize) {
			return "", nil, false
		}
		end := lengthSize + int(binary.LittleEndian.Uint32(rest))
		content, rest = rest[lengthSize:end], rest[end:]
	}
	return string(fields[0]), content, true
}
