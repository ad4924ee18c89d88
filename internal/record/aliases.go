package record

import (
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

type Kind = value.Kind
type Value = value.Value
type TimeParser = timeparse.Parser
type Era = timeparse.Era
type Trail = timeparse.Trail

const Null = value.Null
const String = value.String
const Int = value.Int
const Float = value.Float
const Bool = value.Bool
const Time = value.Time
const Raw = value.Raw
const MaxFields = value.MaxFields

var StringValue = value.OfString
var UntypedValue = value.OfUntyped
var IntValue = value.OfInt
var FloatValue = value.OfFloat
var BoolValue = value.OfBool
var TimeValue = value.OfTime
var Equal = value.Equal
var Compare = value.Compare
var ParseNumber = value.ParseNumber
var ParseJSON = value.ParseJSON
var LoadZone = timeparse.LoadZone
var LocalZone = timeparse.LocalZone
var IsNamelessZone = timeparse.IsNamelessZone
var ForConstant = timeparse.ForConstant
var ParseTime = timeparse.Parse
