package task

import "time"

// NotificationType says what a notification is about.
type NotificationType string

// The types of notification.
const (
	NotifySucceeded NotificationType = "task.succeeded"
	NotifyFailed    NotificationType = "task.failed"
	NotifyCanceled  NotificationType = "task.canceled"
	NotifyQuestion  NotificationType = "task.awaiting_input"
	NotifyChange    NotificationType = "monitor.changed"
)

// NotificationTypes lists every type.
func NotificationTypes() []NotificationType {
	return []NotificationType{NotifySucceeded, NotifyFailed, NotifyCanceled, NotifyQuestion, NotifyChange}
}

// Notification is the body of a webhook, and the input of a command hook.
type Notification struct {
	// ID is the same each time that the notification is sent.
	ID        string           `json:"id"`
	Type      NotificationType `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	// Data is the task as it was then, without its output and result.
	Data Task `json:"data"`
}
