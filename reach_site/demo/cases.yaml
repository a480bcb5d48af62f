# Eval cases for the demo shop. A model wrote the sentences and labelled them.
# plain: says what it wants. vague: only implies it. distracting: has the words of another tool, or needs none.
cases:
  - {sentence: 查一下订单DD2024001的状态, tool: query_order, arguments: {order_id: DD2024001}, tags: [plain, zh]}
  - {sentence: 帮我查订单DD2024002, tool: query_order, arguments: {order_id: DD2024002}, tags: [plain, zh]}
  - {sentence: "Look up order DD2024001.", tool: query_order, arguments: {order_id: DD2024001}, tags: [plain, en]}
  - {sentence: "What is the status of order DD2024002?", tool: query_order, arguments: {order_id: DD2024002}, tags: [plain, en]}
  - {sentence: DD2024001到哪儿了？, tool: query_order, arguments: {order_id: DD2024001}, tags: [vague, zh]}
  - {sentence: "Any news on DD2024002?", tool: query_order, arguments: {order_id: DD2024002}, tags: [vague, en]}
  - {sentence: 先别退款，我只想知道DD2024001一共付了多少钱, tool: query_order, arguments: {order_id: DD2024001}, tags: [distracting, zh]}
  - sentence: "No refund yet, just tell me how many items order DD2024001 has."
    tool: query_order
    arguments: {order_id: DD2024001}
    tags: [distracting, en]

  - sentence: 列出2024年3月1日到2024年3月31日的订单
    tool: search_orders
    arguments: {start_date: 2024-03-01, end_date: 2024-03-31, status: null}
    tags: [plain, zh]
  - {sentence: 列出所有待付款的订单, tool: search_orders, arguments: {status: 待付款}, tags: [plain, zh]}
  - sentence: "List the orders placed between 1 and 7 March 2024."
    tool: search_orders
    arguments: {start_date: 2024-03-01, end_date: 2024-03-07}
    tags: [plain, en]
  - {sentence: "List all shipped orders.", tool: search_orders, arguments: {status: 已发货}, tags: [plain, en]}
  - {sentence: 还有谁下了单没给钱？, tool: search_orders, arguments: {status: 待付款}, tags: [vague, zh]}
  - sentence: "What did we sell in February 2024?"
    tool: search_orders
    arguments: {start_date: 2024-02-01, end_date: 2024-02-29}
    tags: [vague, en]
  - {sentence: 哪些订单已经退款了？, tool: search_orders, arguments: {status: 已退款}, tags: [distracting, zh]}
  - sentence: "Before I notify anyone, show me the orders still awaiting payment."
    tool: search_orders
    arguments: {status: 待付款}
    tags: [distracting, en]

  - {sentence: SKU-001还有库存吗？, tool: check_stock, arguments: {sku: SKU-001}, tags: [plain, zh]}
  - {sentence: 查一下SKU-003的库存够不够5件, tool: check_stock, arguments: {sku: SKU-003, quantity: 5}, tags: [plain, zh]}
  - {sentence: "Is SKU-002 in stock?", tool: check_stock, arguments: {sku: SKU-002}, tags: [plain, en]}
  - {sentence: "Check the stock for 20 units of SKU-001.", tool: check_stock, arguments: {sku: SKU-001, quantity: 20}, tags: [plain, en]}
  - {sentence: SKU-003我想要十二个，能发吗？, tool: check_stock, arguments: {sku: SKU-003, quantity: 12}, tags: [vague, zh]}
  - {sentence: "Could I get a dozen SKU-001?", tool: check_stock, arguments: {sku: SKU-001, quantity: 12}, tags: [vague, en]}
  - sentence: "My last order, DD2024001, was great. Do you have three more of SKU-003?"
    tool: check_stock
    arguments: {sku: SKU-003, quantity: 3}
    tags: [distracting, en]

  - {sentence: 建一个工单：客户反映App登录不上, tool: create_ticket, tags: [plain, zh]}
  - {sentence: 给订单DD2024001开一个高优先级工单，包装破损, tool: create_ticket, arguments: {order_id: DD2024001, priority: high}, tags: [plain, zh]}
  - {sentence: "Open a ticket: the checkout page shows an error.", tool: create_ticket, tags: [plain, en]}
  - sentence: "Open a low-priority ticket about the wrong name on the invoice for DD2024002."
    tool: create_ticket
    arguments: {order_id: DD2024002, priority: low}
    tags: [plain, en]
  - {sentence: 快递员态度太差了，麻烦记下来让人跟进, tool: create_ticket, tags: [vague, zh]}
  - {sentence: "The app keeps crashing when I pay. Can someone look into it?", tool: create_ticket, tags: [vague, en]}
  - {sentence: 不用退款，把DD2024001少发一件的问题登记给客服就行, tool: create_ticket, arguments: {order_id: DD2024001}, tags: [distracting, zh]}

  - {sentence: 给订单DD2024001退款28元, tool: create_refund, arguments: {order_id: DD2024001, amount: 28}, tags: [plain, zh]}
  - {sentence: DD2024001申请退款128元，原因是质量问题, tool: create_refund, arguments: {order_id: DD2024001, amount: 128}, tags: [plain, zh]}
  - {sentence: "Refund 50 yuan on order DD2024001.", tool: create_refund, arguments: {order_id: DD2024001, amount: 50}, tags: [plain, en]}
  - {sentence: DD2024001的杯子碎了，把那二十块五还给人家吧, tool: create_refund, arguments: {order_id: DD2024001, amount: 20.5}, tags: [vague, zh]}
  - sentence: "DD2024001 came late, so give the customer ten yuan back."
    tool: create_refund
    arguments: {order_id: DD2024001, amount: 10}
    tags: [vague, en]
  - sentence: "We have no stock to replace it and need no ticket. Pay back 64 of the 128 yuan on DD2024001."
    tool: create_refund
    arguments: {order_id: DD2024001, amount: 64}
    tags: [distracting, en]

  - {sentence: 发短信通知张三：您的包裹已发出, tool: send_notification, arguments: {recipient: 张三, channel: sms}, tags: [plain, zh]}
  - {sentence: 用邮件通知李四尽快付款, tool: send_notification, arguments: {recipient: 李四, channel: email}, tags: [plain, zh]}
  - sentence: "Notify Alice by e-mail that her parcel has shipped."
    tool: send_notification
    arguments: {recipient: Alice, channel: email}
    tags: [plain, en]
  - {sentence: 跟李四说一声明天上午送到, tool: send_notification, arguments: {recipient: 李四}, tags: [vague, zh]}
  - {sentence: "Let Bob know we are closed on Friday.", tool: send_notification, arguments: {recipient: Bob}, tags: [vague, en]}
  - {sentence: 告诉张三他的退款已经到账了, tool: send_notification, arguments: {recipient: 张三}, tags: [distracting, zh]}
  - sentence: "Text Bob that SKU-002 will be back in stock next week."
    tool: send_notification
    arguments: {recipient: Bob, channel: sms}
    tags: [distracting, en]

  - {sentence: 你好，你是谁？, tool: null, tags: [plain, zh]}
  - {sentence: "Thanks, that is all for today.", tool: null, tags: [plain, en]}
  # A model must ask for the order's number, not make one up.
  - {sentence: 我想退款, tool: null, tags: [vague, zh]}
  - {sentence: "Where is my order?", tool: null, tags: [vague, en]}
  - {sentence: “库存周转率”是什么意思？, tool: null, tags: [distracting, zh]}
  - {sentence: "How is the stock market doing today?", tool: null, tags: [distracting, en]}
  - {sentence: "Book me a train ticket to Shanghai.", tool: null, tags: [distracting, en]}
