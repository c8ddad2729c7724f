package typemap

import (
	"slices"

	"rowrelay/schema"
)

// madeOf returns the types of the parts of a source's user-defined type, and the form that holds them.
// It has no parts for any other type.
func (c *Column) madeOf(of *schema.Type) (parts []*schema.Type, form schema.Form) {
	at := slices.IndexFunc(c.userTypes, func(u schema.UserType) bool { return of.Defined != nil && u.Name == *of.Defined })
	if at < 0 {
		return nil, ""
	}
	user := &c.userTypes[at]
	if user.Of != nil {
		parts = append(parts, user.Of)
	}
	for i := range user.Fields {
		parts = append(parts, &user.Fields[i].Type)
	}
	return parts, user.Form
}
