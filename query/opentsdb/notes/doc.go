// Package notes keeps a table's OpenTSDB UIDs and annotations. Both are samples of
// the notes family in the lowest region, so they are logged, backed up and moved
// like any others, and only that region's server changes them.
//
//	series                                  time                   blob
//	{__name__="__uid_metric__"}             sample.Timeless + UID  the name
//	{__name__="__uid_tagk__"}, "__uid_tagv__"  likewise
//	{__name__="__annotation__", le=TSUID}   its start              the Annotation as JSON
//
// A sample's value is the version of its format, 1. The TSUID is in le because
// the salt ignores that label; a global annotation has none.
//
// UIDs count up from 1 for each kind of name. One is shown only once it is durable,
// and is never given again. Annotations expire with the notes family.
package notes
