package extract

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/richardlehane/mscfb"

	"roost/internal/knowledge/extract/libreoffice"
	"roost/internal/platform/apperr"
)

// legacyFormat is a format that LibreOffice converts to Office Open XML.
type legacyFormat struct {
	name, description string
	filter            libreoffice.Filter
	isEncrypted       bool
}

var (
	docFormat  = newLegacyFormat("doc", "a Word 97–2003 document (DOC)", libreoffice.Writer, "MS Word 97")
	doc6Format = newLegacyFormat("doc", "a Word 6 or 95 document (DOC)", libreoffice.Writer, "MS WinWord 6.0")
	rtfFormat  = newLegacyFormat("rtf", "a Rich Text document (RTF)", libreoffice.Writer, "Rich Text Format")
	xlsFormat  = newLegacyFormat("xls", "an Excel 97–2003 workbook (XLS)", libreoffice.Calc, "MS Excel 97")
	xlsbFormat = newLegacyFormat("xlsb", "a binary Excel workbook (XLSB)", libreoffice.Calc, "Calc MS Excel 2007 Binary")
	pptFormat  = newLegacyFormat("ppt", "a PowerPoint 97–2003 presentation (PPT)", libreoffice.Impress, "MS PowerPoint 97")
)

func newLegacyFormat(name, description string, component libreoffice.Component, filterName string) legacyFormat {
	return legacyFormat{name: name, description: description, filter: libreoffice.Filter{Component: component, Name: filterName}}
}

// NeedsConversion reports whether the extension of name is that of a format that LibreOffice converts. Such a file takes
// far longer to extract than its size suggests.
func NeedsConversion(name string) bool {
	return slices.Contains([]string{".doc", ".dot", ".rtf", ".xls", ".xlt", ".xlsb", ".ppt", ".pps", ".pot"}, strings.ToLower(path.Ext(name)))
}

// detectLegacyFormat returns the zero legacyFormat if data has any other format.
func detectLegacyFormat(data []byte) (legacyFormat, error) {
	switch {
	case bytes.HasPrefix(data, []byte(compoundSignature)):
		return detectCompoundFormat(data)
	case IsRTF(data):
		return rtfFormat, nil
	case bytes.HasPrefix(data, []byte(zipSignature)):
		z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err == nil && slices.ContainsFunc(z.File, func(f *zip.File) bool { return memberKey(f.Name) == "xl/workbook.bin" }) {
			return xlsbFormat, nil
		}
	}
	return legacyFormat{}, nil
}

// IsRTF reports whether data is an RTF document, which is also valid text.
func IsRTF(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(bytes.TrimPrefix(data, []byte("\uFEFF")), " \t\r\n"), []byte(`{\rtf`))
}

// detectCompoundFormat identifies a compound file by its top-level streams; nested ones belong to embedded files. It
// reads each to its end, because LibreOffice silently converts a part of a truncated file.
func detectCompoundFormat(data []byte) (format legacyFormat, err error) {
	damagedErr := newDamagedError("its list of contents")
	defer func() {
		if recover() != nil {
			format, err = legacyFormat{}, damagedErr
		}
	}()
	file, err := mscfb.New(bytes.NewReader(data))
	if err != nil {
		return format, damagedErr
	}
	headers := map[string][]byte{} // by stream name
	for _, stream := range file.File {
		name := strings.ToLower(stream.Name)
		if len(stream.Path) > 0 || headers[name] != nil || !slices.Contains(legacyStreamNames, name) {
			continue
		}
		content, err := io.ReadAll(io.LimitReader(stream, int64(len(data))))
		if err != nil || int64(len(content)) != stream.Size {
			return format, newDamagedError("its stream " + stream.Name)
		}
		headers[name] = make([]byte, 64)
		copy(headers[name], content)
	}
	readUint16 := func(header []byte, offset int) int { return int(binary.LittleEndian.Uint16(header[offset:])) }
	switch {
	case headers["encryptedpackage"] != nil:
		return format, newPasswordError()
	case headers["worddocument"] != nil:
		const encryptedFlag, lastWord95Version = 0x100, 105 // [MS-DOC] FibBase
		switch {
		case readUint16(headers["worddocument"], 10)&encryptedFlag != 0:
			return format, newPasswordError()
		case readUint16(headers["worddocument"], 2) <= lastWord95Version:
			return doc6Format, nil
		case headers["0table"] == nil && headers["1table"] == nil:
			return format, newDamagedError("its missing table stream")
		}
		return docFormat, nil
	case headers["powerpoint document"] != nil:
		const encryptedToken = "\xdf\xc4\xd1\xf3" // [MS-PPT] CurrentUserAtom
		if user := headers["current user"]; user != nil && string(user[12:16]) == encryptedToken {
			return format, newPasswordError()
		}
		return pptFormat, nil
	}
	for _, header := range [][]byte{headers["workbook"], headers["book"]} {
		if header == nil {
			continue
		}
		// [MS-XLS] FilePass is among the first records. LibreOffice decrypts a workbook that has the default password.
		const filePass = 0x2f
		format = xlsFormat
		for offset := 0; offset+4 <= len(header); offset += 4 + readUint16(header, offset+2) {
			format.isEncrypted = format.isEncrypted || readUint16(header, offset) == filePass
		}
		break
	}
	return format, nil
}

var legacyStreamNames = []string{
	"encryptedpackage", "worddocument", "0table", "1table", "workbook", "book", "powerpoint document", "current user",
}

func (e *Extractor) findLibreOffice() libreoffice.Installation {
	return libreoffice.FindInstallation(findProgram(e.cfg.LibreOffice))
}

// convertLegacyFormat returns data as Office Open XML, and the name of its original format. If data is not in a legacy
// format, it returns data and "".
func (e *Extractor) convertLegacyFormat(ctx context.Context, data []byte) (converted []byte, formatName string, err error) {
	format, err := detectLegacyFormat(data)
	if format.name == "" {
		return data, "", err
	}
	installation := e.findLibreOffice()
	switch {
	case e.cfg.LibreOffice == "":
		return nil, "", apperr.Unavailable.New("The file is %s, which needs LibreOffice, and ROOST_LIBREOFFICE is off. Enable it, "+
			"or save the file as DOCX, XLSX, PPTX or PDF.", format.description)
	case !slices.Contains(installation.Components, format.filter.Component):
		return nil, "", apperr.Unavailable.New("The file is %s, which needs LibreOffice. Install libreoffice-%s-nogui on the "+
			"server, and the file is read again.", format.description, format.filter.Component)
	}
	switch format {
	case rtfFormat:
		data = lockRTFFields(data[bytes.IndexByte(data, '{'):])
	case docFormat:
		data = patchDOC(data)
	}
	converted, err = e.converter.Convert(ctx, installation, format.filter, data)
	return converted, format.name, e.translateConversionError(format, err)
}

// translateConversionError converts an error of the libreoffice package into a user-facing error.
func (e *Extractor) translateConversionError(format legacyFormat, err error) error {
	_, isSandboxError := errors.AsType[libreoffice.SandboxError](err)
	switch {
	case isSandboxError && findProgram("bwrap") == "":
		return apperr.Unavailable.New("The file is %s, which LibreOffice converts in a sandbox. Install bubblewrap on the "+
			"server (Linux only), and the file is read again.", format.description)
	case isSandboxError:
		return apperr.Unavailable.New("The file is %s, which LibreOffice converts in a sandbox. %v", format.description, err)
	case errors.Is(err, libreoffice.ErrUnreadable) && format.isEncrypted:
		return newPasswordError()
	case errors.Is(err, libreoffice.ErrUnreadable):
		return newDamagedError("it is " + format.description + " that")
	case errors.Is(err, libreoffice.ErrCrashed):
		return apperr.TooLarge.New("LibreOffice crashed on the file, which is damaged or needs more than %d bytes of memory. "+
			"Save it as DOCX, XLSX, PPTX or PDF, or raise ROOST_PARSE_MEMORY.", e.cfg.MaxMemory)
	case errors.Is(err, libreoffice.ErrTimeout):
		return e.newTimeoutError()
	case errors.Is(err, libreoffice.ErrMemoryLimit):
		return e.newMemoryLimitError()
	case errors.Is(err, libreoffice.ErrOutputLimit):
		return e.newTextLimitError()
	}
	return err
}
