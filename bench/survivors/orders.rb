# Splits 250,000 lines of orders into fields, keeps a receipt of every fortieth, and drops the orders.
def receipts_of(count)
  receipts = []
  orders = Array.new(count) do |i|
    line = "#{i};the customer whose number is #{i * 7};#{i % 900} Long Street, Town #{i % 77};" +
           "#{'an item, ' * (3 + i % 11)}and postage"
    id, customer, address, items = line.split(";")
    receipts << format("%s paid %.2f for order %s", customer, i / 3.0, id) if i % 40 == 0
    { id: id.to_i, customer: customer, address: address, items: items }
  end
  orders.clear
  receipts
end

receipts = receipts_of(250_000)
GC.start
puts "dropped, but for #{receipts.size}"
$stdout.flush
$stdin.gets
