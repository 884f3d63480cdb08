public protocol Listener: AnyObject {
    func received(_ message: Message)
}

public final class Message {
    public let size: Int
    init(size: Int) { self.size = size }
}

public final class Channel {
    weak var listener: Listener?
    var isOpen = true

    func deliver(_ message: Message) throws {
        guard isOpen else { throw Closed() }
        let target = listener
        target?.received(message)
    }
}

public struct Closed: Error {}

/// The only right to send on a channel, which closes when this ends.
public struct Sender: ~Copyable {
    let channel: Channel

    public func send(_ message: Message) throws {
        try channel.deliver(message)
    }

    deinit { channel.isOpen = false }
}

public func sendLarger(_ one: Message, _ other: Message, on channel: Channel) throws -> Int {
    let sender = Sender(channel: channel)
    var larger = one
    if other.size > one.size { larger = other }
    let size = larger.size
    try sender.send(larger)
    return size
}
