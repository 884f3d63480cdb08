public final class Currency {
    public let code: Int
    public init(code: Int) { self.code = code }
}

public struct Amount {
    public let currency: Currency
    public let cents: Int

    public init(_ cents: Int, in currency: Currency) {
        self.currency = currency
        self.cents = cents
    }

    public static func + (left: Amount, right: Amount) -> Amount {
        var total = left
        if left.currency === right.currency { total = Amount(left.cents + right.cents, in: left.currency) }
        return total
    }
}
