package llamatest

import (
	"encoding/binary"
	"math"
)

// The type codes of GGUF, version 3.
const (
	typeUint32  = 4
	typeInt32   = 5
	typeFloat32 = 6
	typeBool    = 7
	typeString  = 8
	typeArray   = 9

	tensorFloat32  = 0
	tensorBFloat16 = 30
	alignment      = 32
)

// encoded is little-endian data under construction.
type encoded []byte

func (e encoded) uint32(n int) encoded  { return binary.LittleEndian.AppendUint32(e, uint32(n)) }
func (e encoded) uint64(n int) encoded  { return binary.LittleEndian.AppendUint64(e, uint64(n)) }
func (e encoded) text(s string) encoded { return append(e.uint64(len(s)), s...) }

func (e encoded) float32(f float32) encoded {
	return binary.LittleEndian.AppendUint32(e, math.Float32bits(f))
}

func (e encoded) aligned() encoded { return append(e, make([]byte, -len(e)&(alignment-1))...) }

// gguf builds a model file.
type gguf struct {
	keys, tensors             int
	metadata, directory, data encoded
}

func (g *gguf) key(name string, valueType int) encoded {
	g.keys++
	return g.metadata.text(name).uint32(valueType)
}

func (g *gguf) setInt(key string, n int)       { g.metadata = g.key(key, typeUint32).uint32(n) }
func (g *gguf) setFloat(key string, f float32) { g.metadata = g.key(key, typeFloat32).float32(f) }
func (g *gguf) setText(key, text string)       { g.metadata = g.key(key, typeString).text(text) }
func (g *gguf) setFalse(key string)            { g.metadata = append(g.key(key, typeBool), 0) }

func setArray[T any](g *gguf, key string, elementType int, values []T, add func(encoded, T) encoded) {
	g.metadata = g.key(key, typeArray).uint32(elementType).uint64(len(values))
	for _, value := range values {
		g.metadata = add(g.metadata, value)
	}
}

// addTensor takes the shape with the fastest-changing dimension first.
func (g *gguf) addTensor(name string, values []float32, shape ...int) {
	var data encoded
	for _, value := range values {
		data = data.float32(value)
	}
	g.addEncodedTensor(name, tensorFloat32, data, shape...)
}

func (g *gguf) addEncodedTensor(name string, tensorType int, data []byte, shape ...int) {
	g.tensors++
	g.directory = g.directory.text(name + ".weight").uint32(len(shape))
	for _, size := range shape {
		g.directory = g.directory.uint64(size)
	}
	g.directory = g.directory.uint32(tensorType).uint64(len(g.data))
	g.data = append(g.data, data...).aligned()
}

func (g *gguf) bytes() []byte {
	file := encoded("GGUF").uint32(3).uint64(g.tensors).uint64(g.keys)
	file = append(append(file, g.metadata...), g.directory...)
	return append(file.aligned(), g.data...)
}
