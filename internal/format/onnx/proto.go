package onnx

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers and codes from onnx.proto.
const (
	modelIRVersion, modelProducer, modelGraph, modelOpset, modelMetadata = 1, 2, 7, 8, 14
	opsetVersion                                                         = 2
	entryKey, entryValue                                                 = 1, 2

	graphNode, graphName, graphInitializer, graphInput, graphOutput, graphValueInfo = 1, 2, 5, 11, 12, 13
	nodeInput, nodeOutput, nodeName, nodeOp, nodeAttribute                          = 1, 2, 3, 4, 5

	attributeName, attributeFloat, attributeInt, attributeString, attributeInts, attributeType = 1, 2, 3, 4, 8, 20
	isFloat, isInt, isString, isInts                                                           = 1, 2, 3, 7

	tensorDims, tensorType, tensorName, tensorData, tensorExternal, tensorLocation = 1, 2, 8, 9, 13, 14
	typeFloat, typeInt64, typeBool                                                 = 1, 7, 9
	locationExternal                                                               = 1

	infoName, infoType, typeTensor, elementType, typeShape, shapeDim, dimValue, dimParam = 1, 2, 1, 1, 2, 1, 1, 2
)

type fieldNumber = protowire.Number

// A message is an encoded protocol buffer.
type message []byte

func (m message) number(field fieldNumber, values ...int) message {
	for _, n := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
	}
	return m
}

func (m message) text(field fieldNumber, values ...string) message {
	for _, s := range values {
		m = append(m.begin(field, len(s)), s...)
	}
	return m
}

func (m message) nest(field fieldNumber, inner message) message {
	return append(m.begin(field, len(inner)), inner...)
}

// begin starts a field whose bytes will follow.
func (m message) begin(field fieldNumber, length int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(length))
}

func (m message) entry(field fieldNumber, key, value string) message {
	return m.nest(field, message(nil).text(entryKey, key).text(entryValue, value))
}

// An attribute is an int, an []int, a float64 or a string.
type attribute struct {
	name  string
	value any
}

func (a attribute) encode() message {
	m := message(nil).text(attributeName, a.name)
	switch v := a.value.(type) {
	case int:
		return m.number(attributeInt, v).number(attributeType, isInt)
	case []int:
		return m.number(attributeInts, v...).number(attributeType, isInts)
	case float64:
		m = protowire.AppendFixed32(protowire.AppendTag(m, attributeFloat, protowire.Fixed32Type), math.Float32bits(float32(v)))
		return m.number(attributeType, isFloat)
	}
	return m.text(attributeString, a.value.(string)).number(attributeType, isString)
}

// encodeTensor takes a slice of float32 or int64.
func encodeTensor(dataType int, shape []int, values any) message {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // fails only for other types
	return message(nil).number(tensorDims, shape...).number(tensorType, dataType).nest(tensorData, data)
}

// encodeInfo describes a tensor of floats.
func encodeInfo(name string, shape []*size) message {
	var dims message
	for _, s := range shape {
		if s.constant() {
			dims = dims.nest(shapeDim, message(nil).number(dimValue, s.at[0]))
		} else {
			dims = dims.nest(shapeDim, message(nil).text(dimParam, s.String()))
		}
	}
	array := message(nil).number(elementType, typeFloat).nest(typeShape, dims)
	return message(nil).text(infoName, name).nest(infoType, message(nil).nest(typeTensor, array))
}
