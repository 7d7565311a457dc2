package extract

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/richardlehane/mscfb"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Property IDs, from [MS-OXPROPS].
const (
	pidMessageClass      = 0x001A
	pidSubject           = 0x0037
	pidSubmitTime        = 0x0039
	pidStartDate         = 0x0060
	pidEndDate           = 0x0061
	pidRecipientType     = 0x0C15
	pidSenderName        = 0x0C1A
	pidSenderAddress     = 0x0C1F
	pidDisplayBcc        = 0x0E02
	pidDisplayCc         = 0x0E03
	pidDisplayTo         = 0x0E04
	pidDeliveryTime      = 0x0E06
	pidBody              = 0x1000
	pidCompressedRTF     = 0x1009
	pidHTML              = 0x1013
	pidDisplayName       = 0x3001
	pidAddress           = 0x3003
	pidAttachData        = 0x3701
	pidAttachShortName   = 0x3704
	pidAttachName        = 0x3707
	pidAttachMediaType   = 0x370E
	pidAttachContentID   = 0x3712
	pidSMTPAddress       = 0x39FE
	pidInternetCodePage  = 0x3FDE
	pidMessageCodePage   = 0x3FFD
	pidSenderSMTPAddress = 0x5D01
)

// Property types, and the names and header sizes of [MS-OXMSG].
const (
	typeObject, typeString8, typeString, typeBinary = 0x000D, 0x001E, 0x001F, 0x0102

	msgPropertiesStream                                       = "__properties_version1.0"
	topHeaderBytes, embeddedHeaderBytes, subobjectHeaderBytes = 32, 24, 8
)

// msgStorage is a directory of an MSG file: a message, a recipient or an attachment.
type msgStorage struct {
	*documentParser
	streams  map[string]*mscfb.File // by lowercase name
	children map[string]*msgStorage
	numbers  map[uint16]uint64 // the fixed-size properties
	codePage uint64            // of the 8-bit strings
	fileSize int64
}

// parseMSG reads an Outlook message. Any other compound file that gets here is of an unknown format.
func (r *documentParser) parseMSG(data []byte) (*Document, error) {
	if !r.reserveMemory(2 * len(data)) { // the directory, which may fill the file
		return nil, r.err
	}
	file, err := mscfb.New(bytes.NewReader(data))
	if err != nil {
		return nil, newDamagedError("its list of contents")
	}
	newStorage := func() *msgStorage {
		return &msgStorage{documentParser: r, streams: map[string]*mscfb.File{}, children: map[string]*msgStorage{}, fileSize: int64(len(data))}
	}
	root := newStorage()
	for _, entry := range file.File {
		storage := root
		for _, name := range entry.Path {
			if name = strings.ToLower(name); storage.children[name] == nil {
				storage.children[name] = newStorage()
			}
			storage = storage.children[name]
		}
		storage.streams[strings.ToLower(entry.Name)] = entry
	}
	if root.streams[msgPropertiesStream] == nil {
		return nil, newUnsupportedFormatError("in a binary Microsoft format, such as Visio or Publisher", "Save it as PDF")
	}
	m := root.readMessage(topHeaderBytes)
	r.addMail(m, m.subject, "")
	return r.buildDocument("msg")
}

// readStream returns nil if the stream is missing. Entries may share sectors, so each read counts toward the memory limit.
func (s *msgStorage) readStream(name string) []byte {
	stream := s.streams[name]
	if stream == nil || stream.Size == 0 {
		return nil
	}
	if stream.Size > s.fileSize {
		s.setError(newDamagedError("its stream " + stream.Name))
	}
	if !s.canContinue() || !s.reserveMemory(2*int(stream.Size)) {
		return nil
	}
	data := make([]byte, stream.Size)
	for chunk := range slices.Chunk(data, 32<<10) { // one read takes more than linear time
		if _, err := io.ReadFull(stream, chunk); err != nil {
			s.setError(newDamagedError("its stream " + stream.Name))
			return nil
		}
	}
	return data
}

func formatPropertyName(id, kind uint16) string { return fmt.Sprintf("__substg1.0_%04x%04x", id, kind) }

func (s *msgStorage) readNumbers(headerBytes int) {
	const entryBytes, typeInteger32 = 16, 0x0003
	s.numbers = map[uint16]uint64{}
	data := s.readStream(msgPropertiesStream)
	for data = data[min(headerBytes, len(data)):]; len(data) >= entryBytes; data = data[entryBytes:] {
		value := binary.LittleEndian.Uint64(data[8:])
		if binary.LittleEndian.Uint16(data) == typeInteger32 {
			value = uint64(uint32(value))
		}
		s.numbers[binary.LittleEndian.Uint16(data[2:])] = value
	}
}

// readString returns a string property. A stream can be read only once.
func (s *msgStorage) readString(id uint16) string {
	if data := s.readStream(formatPropertyName(id, typeString)); data != nil {
		text, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(data) // replaces invalid units
		return sanitizeText(string(text))
	}
	const shiftJIS, iso2022JP = 932, 50220
	data, codePage := s.readStream(formatPropertyName(id, typeString8)), s.codePage
	if codePage == shiftJIS || codePage/10 == iso2022JP/10 { // either may be declared for the other
		if codePage = shiftJIS; bytes.Contains(data, []byte("\x1b$")) {
			codePage = iso2022JP
		}
	}
	return s.decodeString(data, findCodePageDecoder(codePage))
}

func (s *msgStorage) decodeString(data []byte, decoder transform.Transformer) string {
	if data = bytes.TrimRight(data, "\x00"); len(data) == 0 {
		return ""
	}
	text, err := decodeText(data, decoder)
	if err != nil {
		s.addNote("Some of the message's text was not read, since it is not in the encoding that the file declares. In " +
			"Outlook, save it as Outlook Message Format - Unicode.")
	}
	return text
}

var codePageLabels = map[uint64]string{
	866: "ibm866", 932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", 10000: "macintosh", 20866: "koi8-r", 21866: "koi8-u",
	50220: "iso-2022-jp", 50221: "iso-2022-jp", 50222: "iso-2022-jp", 51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030",
}

// Outlook writes 8-bit strings in the Windows code page of the message's language, not in the charset that it was sent in.
var ansiCodePages = map[uint64]uint64{20866: 1251, 21866: 1251, 28592: 1250, 28595: 1251, 28597: 1253, 51932: 932}

func findCodePageDecoder(codePage uint64) transform.Transformer {
	const iso8859 = 28590
	if codePage > iso8859 && codePage <= iso8859+16 {
		return findDecoder("iso-8859-" + strconv.FormatUint(codePage-iso8859, 10))
	}
	return findDecoder(cmp.Or(codePageLabels[codePage], "windows-"+strconv.FormatUint(codePage, 10)))
}

// formatTime returns a time property in UTC, or "".
func (s *msgStorage) formatTime(id uint16) string {
	const ticksPerSecond, secondsFrom1601To1970 = 10_000_000, 11_644_473_600
	if s.numbers[id] == 0 {
		return ""
	}
	return time.Unix(int64(s.numbers[id]/ticksPerSecond)-secondsFrom1601To1970, 0).UTC().Format(time.RFC1123Z)
}

// readMailbox returns "name <address>". It omits an Exchange directory name, which is no mail address.
func (s *msgStorage) readMailbox(nameID, smtpID, addressID uint16) string {
	name, address := s.readString(nameID), cmp.Or(s.readString(smtpID), s.readString(addressID))
	if !strings.Contains(address, "@") || name == "" || strings.Trim(name, "'") == address {
		return cmp.Or(name, address)
	}
	return name + " <" + address + ">"
}

// listChildren returns the recipients or attachments, in order, with their fixed-size properties read.
func (s *msgStorage) listChildren(prefix string) (children []*msgStorage) {
	for _, name := range slices.Sorted(maps.Keys(s.children)) {
		if child := s.children[name]; strings.HasPrefix(name, prefix) {
			child.readNumbers(subobjectHeaderBytes)
			child.codePage, children = s.codePage, append(children, child)
		}
	}
	return children
}

func (s *msgStorage) readMessage(headerBytes int) *mailMessage {
	s.readNumbers(headerBytes)
	s.codePage = cmp.Or(s.numbers[pidMessageCodePage], ansiCodePages[s.numbers[pidInternetCodePage]],
		s.numbers[pidInternetCodePage], s.codePage)
	m := &mailMessage{}
	m.addHeader("From", s.readMailbox(pidSenderName, pidSenderSMTPAddress, pidSenderAddress))
	recipients := map[uint64][]string{}
	for _, recipient := range s.listChildren("__recip_") {
		kind := recipient.numbers[pidRecipientType] & 3 // the rest are flags
		recipients[kind] = append(recipients[kind], recipient.readMailbox(pidDisplayName, pidSMTPAddress, pidAddress))
	}
	m.addHeader("To", cmp.Or(strings.Join(recipients[1], ", "), s.readString(pidDisplayTo)))
	m.addHeader("Cc", cmp.Or(strings.Join(recipients[2], ", "), s.readString(pidDisplayCc)))
	m.addHeader("Bcc", cmp.Or(strings.Join(recipients[3], ", "), s.readString(pidDisplayBcc)))
	m.addHeader("Date", cmp.Or(s.formatTime(pidSubmitTime), s.formatTime(pidDeliveryTime)))
	m.addHeader("Subject", s.readString(pidSubject))
	m.addHeader("Start", s.formatTime(pidStartDate))
	m.addHeader("End", s.formatTime(pidEndDate))
	if strings.EqualFold(s.readString(pidMessageClass), "IPM.Note.SMIME") {
		s.addNote(encryptedMailNote)
		return m
	}
	s.readBody(m)
	for _, attachment := range s.listChildren("__attach_") {
		attachment.readAttachment(m)
	}
	return m
}

// readBody prefers HTML. RTF needs LibreOffice, so it is read only if there is no plain text, or that would misstate it.
func (s *msgStorage) readBody(m *mailMessage) {
	source := s.readStream(formatPropertyName(pidHTML, typeBinary))
	decoder := findCodePageDecoder(s.numbers[pidInternetCodePage])
	if s.numbers[pidInternetCodePage] == 0 {
		decoder = detectHTMLEncoding(source, "")
	}
	if s.addHTMLBody(m, cmp.Or(s.decodeString(source, decoder), s.readString(pidHTML))); m.bodies.Len() > 0 {
		return
	}
	plain := strings.TrimSpace(s.readString(pidBody))
	if compressed := s.readStream(formatPropertyName(pidCompressedRTF, typeBinary)); s.reserveMemory(maxRTFExpansion * len(compressed)) {
		rtf := decompressRTF(compressed)
		hasFormats := slices.ContainsFunc([]string{`\strike`, `\super`, `\trowd`}, func(word string) bool { return bytes.Contains(rtf, []byte(word)) })
		if len(compressed) > 0 && (plain == "" || hasFormats) {
			plain = cmp.Or(s.readEmbedded("The message's formatted body", rtf), plain)
		}
	}
	s.addPlainBody(m, plain)
}

func (s *msgStorage) readAttachment(m *mailMessage) {
	name := cmp.Or(s.readString(pidAttachName), s.readString(pidAttachShortName), s.readString(pidDisplayName))
	if object := s.children[formatPropertyName(pidAttachData, typeObject)]; object != nil && object.streams[msgPropertiesStream] != nil {
		object.codePage = s.codePage
		m.attachments = append(m.attachments, mailAttachment{name: name, message: object.readMessage(embeddedHeaderBytes)})
		return
	}
	data := s.readStream(formatPropertyName(pidAttachData, typeBinary))
	switch mediaType := strings.ToLower(s.readString(pidAttachMediaType)); {
	case data == nil:
		s.addNote(cmp.Or(normalizeTitle(name), "An attachment") + " was not read: it is empty, a link or an OLE object.")
	case path.Ext(name) == ".rpmsg":
		s.addNote(encryptedMailNote)
	case mediaType == "multipart/signed": // holds the body and the real attachments
		if header, body, err := readMailHeader(data); err == nil {
			m.bodies = textBuilder{}
			(&mimeReader{documentParser: s.documentParser, mail: m}).readPart(mimePart{header, body}, 0)
		} else {
			s.addNote(damagedMailNote)
		}
	case strings.HasPrefix(mediaType, "image/") && s.readString(pidAttachContentID) != "":
		m.bodies.appendBlock(s.recognizeImage(data), false)
	default:
		m.attachments = append(m.attachments, mailAttachment{name: name, data: data})
	}
}

const (
	maxRTFExpansion = 8 // 17 bytes of input yield at most 136
	rtfDictionary   = `{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript \fdecor MS Sans ` +
		`SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0` + "\r\n" + `\par \pard\plain\f0\fs20\b\i\u\tab\tx`
)

// decompressRTF decodes [MS-OXRTFCP]: LZ77 over a 4 KiB ring buffer that starts with rtfDictionary.
func decompressRTF(data []byte) (rtf []byte) {
	const headerBytes, ringBytes = 16, 4096
	if len(data) < headerBytes {
		return nil
	} else if string(data[8:12]) == "MELA" { // uncompressed
		return data[headerBytes:]
	}
	var ring [ringBytes]byte
	position := copy(ring[:], rtfDictionary)
	writeByte := func(b byte) { rtf, ring[position], position = append(rtf, b), b, (position+1)%ringBytes }
	for data = data[headerBytes:]; len(data) > 0; {
		flags := data[0]
		data = data[1:]
		for bit := 0; bit < 8 && len(data) > 0; bit++ {
			if flags>>bit&1 == 0 {
				writeByte(data[0])
				data = data[1:]
				continue
			}
			if len(data) < 2 || int(binary.BigEndian.Uint16(data)>>4) == position { // the end marker
				return rtf
			}
			reference := int(binary.BigEndian.Uint16(data))
			for i := range reference&15 + 2 {
				writeByte(ring[(reference>>4+i)%ringBytes])
			}
			data = data[2:]
		}
	}
	return rtf
}
